# The loans of credit.yaml: what changed in the last five months? docs/change.md goes through the page.
data: demo:credit
name: change
time: month
baseline: 2024-09-01           # or the earlier table's path
keep: [channel]                # so that the page may name its levels
special_values:
  bureau_score: [-999]
