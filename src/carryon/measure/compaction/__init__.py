"""The `compactionrl` strategy: a model summarises its own context, as `carryon train` teaches it to."""
