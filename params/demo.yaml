# Every key, explained. Only `data` is needed; the others show their defaults or, after a #, an example.
# Relative paths start at the workspace: the folder that holds params/.

# params: params/base.yaml     # a params file to start from; the keys here override it
data: demo                     # a table's path, or demo, sklearn:iris, sklearn:wine, sklearn:breast_cancer, sklearn:diabetes
target: label                  # the column to explain; a list gives one run for each
name: demo                     # the report's title and folder; by default the table's stem
out: reports                   # results go to <out>/<name>/
language: en                   # or zh, for pages in Simplified Chinese

# The task
task: auto                     # or regression, binary, multiclass, count, survival
# positive: "yes"              # the positive class; by default 1, true or yes, else the rarer one
# event: churned               # says whether the duration in `target` ended in the event; `positive` is its code
# horizon: 12                  # with `event`: chances are given by this time; by default the median duration
# exposure: years              # what `target` was counted over
# auc_threshold: 0.01          # ROC AUC counts a continuous target as positive above this; by default the median

# The columns. Names may hold * for any text.
# features: [strong, "pair_*"] # the only columns to use
drop: []                       # columns to leave out
categorical: []                # number-coded columns to treat as categories
trusted: []                    # columns that you vouch are no leaks
controls: []                   # columns that are always held equal and never judged
keep: []                       # columns that the selection must include
size: null                     # how many features to select: 12, or a range such as [10, 15]
min_iv: null                   # for two classes: the least held-out IV of a selected feature
estimator: null                # linear, logistic, forest, xgboost or lightgbm, to score the selection's sets
bins: {}                       # for two classes: column → edges, or groups of levels
special_values: []             # more codes such as -999, beyond the plain ones: a list, or {column: list}
contrasts: {}                  # column → the two values that its effect compares, such as {age: [30, 60]}
feature_groups: {}             # columns to judge as one, such as {city: ["city_*"]}

# The rows
structure: auto                # finds `time` and `group` where they are not given; none takes the rows as independent
# time: date                   # orders the rows: folds and standard errors go by blocks of time
# group: customer              # ties rows together: a group is never both trained on and held out
# weight: exposure             # weighs the rows
# fold: split                  # fixes the held-out folds; of two values, the rarer marks the one hold-out
gap: 0                         # periods of `time` left out between training and held-out rows; 0 finds the labels' overlap
# relative: rank               # or demean: take the target, and rank the features, within each period
# by: market                   # one run for each value of this column
where: {}                      # use only the rows with these values, such as {market: Japan}

# Reading the file
# header: 2                    # the header's row, from 1, or false for none; by default it is found
encoding: utf-8                # or gb18030, cp1252, utf-16 and so on; it is never guessed
# separator: ";"               # by default it is found
# decimal: ","                 # the decimal mark; by default each column shows it
# day_first: true              # for dates such as 01/02/2024, where the column does not show it
# sheet: Sales                 # a workbook's sheet, by name or by position from 1; by default the first
na_values: []                  # more values that mean "missing": a list, or {column: list}

# The methods. `data` and `merge` always run.
methods: all                   # or some stages, such as [roc_auc, evidence]
xgboost_params: {max_depth: 5, learning_rate: 0.03, n_estimators: 300}     # merged over these defaults
forest_params: {n_estimators: 100, min_samples_leaf: 5, max_features: sqrt} # the same, for the random forest
# model: models/churn.json     # your own fitted model, explained in place of the XGBoost model
# baseline: data/june.csv      # the earlier table, or the value of `time` at which the new rows begin: what changed?
shap_rows: 1000000             # the most rows that SHAP explains
sample_rows: 30000             # the most rows for the forest and for refitted models
max_rows: 10000000             # the most rows loaded; a larger table is sampled as it streams by
fdr: 0.1                       # the false discovery rate that verdicts hold
seed: 0                        # the same seed gives the same tables
