# The dependencies of pyproject.toml, and not the project itself: MLflow keeps this environment
# between runs, so an installed copy would go stale. MLproject runs the checkout.
name: knntune
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - chardetng-py>=0.3.5,<0.4
      - filelock>=3.16,<5
      - jinja2>=3.1.6,<4
      - joblib>=1.4,<2
      - matplotlib>=3.10,<4
      - mlflow>=3.19,<4
      - narwhals>=2,<3
      - numba>=0.68,<0.69
      - numpy>=2.2,<3
      - optuna>=5.1,<6
      - pandas>=3.0,<4
      - psutil>=6,<8
      - pyarrow>=22,<27
      - pydantic>=2.12,<3
      - python-calamine>=0.12,<0.13
      - python-dateutil>=2.9,<5
      - pyyaml>=6,<7
      - requests>=2.32,<3
      - rich>=14,<16
      - scikit-learn>=1.9,<2
      - scipy>=1.15,<2
      - sqlalchemy>=2,<3
      - threadpoolctl>=3.5,<4
      - typer>=0.20,<1
