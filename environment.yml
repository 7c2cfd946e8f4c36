# conda env create --file environment.yml && conda activate featrank
# The bounds are those of pyproject.toml.
name: featrank
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - babel>=2.16
  - cloudpickle>=3.0
  - filelock>=3.16
  - ipykernel>=6.29
  - jinja2>=3.1
  - joblib>=1.4
  - jupyterlab>=4.2
  - latex2mathml>=3.77
  - matplotlib-base>=3.11
  - nbconvert>=7.16.6
  - numba>=0.60
  - numpy>=2.0
  - pandas>=2.2.2
  - papermill>=2.6
  - pyarrow>=17
  - pydantic>=2.9
  - python-calamine>=0.4,<0.13
  - pyyaml>=6
  - rich>=13
  - scikit-learn>=1.6
  - scipy>=1.13
  - shap>=0.50
  - threadpoolctl>=3.5
  - typer>=0.16
  - xgboost>=3.2
  - xlsxwriter>=3.2
  - pip
  - pip:
      - --editable .
