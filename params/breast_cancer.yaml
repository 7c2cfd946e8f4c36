# Two classes, and thirty measurements of which many repeat each other.
data: sklearn:breast_cancer
positive: malignant
