"""The Lung Nodule Score module. It needs nothing but what Slicer ships."""
