"""The built-in networks, each written as a user would write one."""

# name: (module, function)
BUILT_IN = {
    "lenet": ("lenet", "build"),
    "alexnet": ("alexnet", "build"),
    "vgg16": ("vgg", "build_vgg16"),
    "vgg19": ("vgg", "build_vgg19"),
    "vgg_e_bn": ("vgg", "build_vgg_e_bn"),
    "googlenet": ("googlenet", "build"),
    "squeezenet": ("squeezenet", "build_v1_0"),
    "squeezenet_v1_1": ("squeezenet", "build_v1_1"),
    "mobilenet_v1": ("mobilenet", "build_v1"),
    "mobilenet_v2": ("mobilenet", "build_v2"),
    "resnet50": ("resnet50", "build"),
    "resnet18": ("torch_resnet", "build_resnet18"),
    "resnet50_v1_5": ("torch_resnet", "build_resnet50_v1_5"),
    "logreg": ("logreg", "build"),
}
ALIASES = {"squeezenet11": "squeezenet_v1_1", "mobilenet": "mobilenet_v1"}
