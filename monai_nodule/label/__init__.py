"""The MONAI Label app and its server."""
