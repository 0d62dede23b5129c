"""Tells a mask's lesions apart, whether they are saved as labels, as layers or with a soft edge."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components

from monai_nodule.arrays import Array, Ints
from monai_nodule.errors import InputError
from monai_nodule.scans.geometry import Geometry

_MOST_VALUES = 255
_FEWEST_GREYS, _LOWEST_WHITE = 3, 8
_SOFT_SHARE = 0.5  # of neighbouring voxels in a soft edge, more than this differ; in a label map, few do
_ENCLOSED_SHARE = 0.45
_CONCENTRIC_SHARE = 0.6
_COATING_FACES = 0.6  # for each of its voxels, a coat touches what it covers with at least this many faces
_ORGAN_MM = 100


def flatten_layers(values: Array, source: object) -> Array:
    """A label map `(i, j, k)` from a mask's values, which may have a fourth axis of layers.

    Where layers overlap, the smaller segment lies on top, as a core's label lies within its nodule's.
    """
    if values.ndim == 3:
        return _labels(values, source)
    layers = [_labels(layer, source) for layer in np.moveaxis(values, 3, 0)]
    segments = [
        (count, number, label)
        for number, layer in enumerate(layers)
        for label, count in zip(*np.unique(layer[layer > 0], return_counts=True), strict=True)
    ]
    if len(segments) > _MOST_VALUES:
        raise InputError(f"{source} holds more segments than the limit of {_MOST_VALUES}.")
    labels = np.zeros_like(layers[0], np.uint8)
    for name, (_, number, label) in enumerate(sorted(segments, reverse=True), 1):
        labels[layers[number] == label] = name
    return labels


def _labels(values: Array, source: object) -> Array:
    """Whole numbers from 0. A soft edge is cut at half its height."""
    inside = values > (0.5 if values.dtype.kind == "f" else 0)
    found = values[inside]
    levels = np.unique(np.rint(found))
    if len(levels) > _MOST_VALUES or not np.isfinite(levels).all():
        raise InputError(f"{source} is an image, not a mask: it has more than {_MOST_VALUES} different values.")
    if len(levels) < 2:
        return inside.view(np.uint8)
    labels = np.zeros_like(values, np.uint8)
    labels[inside] = np.searchsorted(levels, np.rint(found)) + 1
    if len(levels) >= _FEWEST_GREYS and levels[-1] >= _LOWEST_WHITE and _is_soft(labels, len(levels)):
        return (values >= levels[-1] / 2).view(np.uint8)
    return labels


def _is_soft(labels: Array, highest: int) -> bool:
    different = pairs = 0
    for one, other in _neighbours(labels[ndimage.find_objects((labels > 0).view(np.uint8))[0]]):
        in_edge = (one > 0) & (other > 0) & (np.minimum(one, other) < highest)
        different, pairs = different + np.count_nonzero(in_edge & (one != other)), pairs + np.count_nonzero(in_edge)
    return different > _SOFT_SHARE * pairs


def _neighbours(volume: Array) -> Iterator[tuple[Array, Array]]:
    """For each axis, the voxels and the next ones along it."""
    for axis in range(3):
        along = np.moveaxis(volume, axis, 0)
        yield along[:-1], along[1:]


def split_into_lesions(labels: Array, geometry: Geometry) -> tuple[Ints, Ints]:
    """The indices `(N, 3)` of a label map's voxels, and the number `(N,)` of the lesion that each belongs to.

    Labels that lie apart, or side by side, are separate lesions. A label within another is its core, unless the
    outer one is an organ such as the lung.
    """
    (box,) = ndimage.find_objects((labels > 0).view(np.uint8))
    values = np.pad(labels[box], 1)
    inside = values > 0
    voxels = np.argwhere(inside) + [part.start - 1 for part in box]
    pieces = ndimage.label(ndimage.maximum_filter(inside, 3))[0][inside].astype(np.int64)
    regions = np.unique(pieces * (_MOST_VALUES + 1) + values[inside], return_inverse=True)[1] + 1
    if regions.max() == pieces.max():
        return voxels, regions
    numbered = np.zeros(values.shape, np.int32)
    numbered[inside] = regions
    return voxels, _merge_cores(numbered, voxels, regions, geometry)[regions]


def _merge_cores(numbered: Ints, voxels: Ints, regions: Ints, geometry: Geometry) -> Ints:
    """The lesion of each region of `numbered`, where 0 is the background."""
    count, sizes = int(regions.max()) + 1, np.maximum(np.bincount(regions), 1)
    places = voxels * np.linalg.norm(geometry.affine[:3, :3], axis=0)
    centres, squares = (
        np.stack([np.bincount(regions, column**power) / sizes for column in places.T], axis=1) for power in (1, 2)
    )
    radii = np.sqrt(np.maximum(squares - centres**2, 0).sum(axis=1))
    # A ball's voxels lie 0.39 diameters from its centre, as a root mean square. No nodule fills the image's corner.
    organs = radii > 0.39 * _ORGAN_MM
    organs[[0, *regions[((voxels == 0) | (voxels == np.subtract(geometry.shape, 1))).all(axis=1)]]] = True

    faces = []
    for one, other in _neighbours(numbered):
        border = one != other
        touching = sparse.csr_matrix((np.ones(border.sum()), (one[border], other[border])), (count, count))
        faces.append(touching + touching.T)
    contact = faces[0] + faces[1] + faces[2]
    inner, outer = contact.nonzero()
    # In thick slices a core may reach through its nodule, so it need be enclosed along two axes only.
    enclosed = np.median([axis[inner, outer].A1 / np.maximum(axis.sum(axis=1).A1[inner], 1) for axis in faces], axis=0)
    # The hazy rim of a nearly solid nodule is patchy and encloses little, but it lies around the core, or coats it.
    concentric = np.linalg.norm(centres[inner] - centres[outer], axis=1) < _CONCENTRIC_SHARE * radii[outer]
    coating = _COATING_FACES * sizes[inner] <= contact[inner, outer].A1
    within = (enclosed >= _ENCLOSED_SHARE) | concentric | coating
    joined = within & ~organs[inner] & ~organs[outer]
    links = sparse.csr_matrix((np.ones(joined.sum()), (inner[joined], outer[joined])), (count, count))
    return connected_components(links, directed=False)[1]
