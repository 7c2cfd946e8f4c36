# A continuous target. ROC AUC counts a progression above 200 as positive.
data: sklearn:diabetes
auc_threshold: 200
