"""The bundled models, installed as the package `dpm_models`."""
