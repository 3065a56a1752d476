"""The `screen` task: a small web app, worked in real Chromium through screenshots."""
