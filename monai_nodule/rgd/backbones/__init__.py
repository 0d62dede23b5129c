"""RGD's 3D CNNs, each without its classifier.

Each is built from the shape of one input, a `width` (64 gives the published channels) and whether it is
`compact`: the same layers, with a smaller first kernel and less widening, for small patches on a CPU.
"""

from monai_nodule.rgd.backbones.alexnet import alexnet
from monai_nodule.rgd.backbones.attention import attention56
from monai_nodule.rgd.backbones.googlenet import googlenet
from monai_nodule.rgd.backbones.mobilenet import mobilenet
from monai_nodule.rgd.backbones.resnet import resnet34
from monai_nodule.rgd.backbones.shufflenet import shufflenet
from monai_nodule.rgd.backbones.vgg import vgg13

BACKBONES = {
    build.__name__: build for build in (alexnet, vgg13, resnet34, attention56, googlenet, shufflenet, mobilenet)
}
