# Generated motor policies with planted truths. docs/counts.md goes through the report.
data: demo:claims
target: claims
exposure: years
