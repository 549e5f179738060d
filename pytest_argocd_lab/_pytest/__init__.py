"""The plugin's hooks. These modules load in every pytest run, so their imports are light."""
