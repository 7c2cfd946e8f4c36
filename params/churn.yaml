# Generated subscribers with planted truths. docs/survival.md goes through the report.
data: demo:churn
target: months
event: churned
horizon: 12
