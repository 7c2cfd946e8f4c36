# Generated loan applications with planted truths. docs/credit.md goes through the report.
data: demo:credit
time: month
special_values:
  bureau_score: [-999]
