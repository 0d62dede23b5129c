"""What the bundles' configs name: transforms, data, handlers and export, on MONAI's engines."""
