# conda env create --file environment.yml && conda activate featrank
name: featrank
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - filelock
  - ipykernel
  - jinja2
  - joblib
  - jupyterlab
  - matplotlib-base
  - nbconvert
  - numba
  - numpy
  - pandas
  - papermill
  - pyarrow
  - pydantic
  - pyyaml
  - rich
  - scikit-learn
  - scipy
  - seaborn
  - shap
  - typer
  - xgboost
  - pip
  - pip:
      # featrank itself, with the two small libraries that are not listed above
      - --editable .
