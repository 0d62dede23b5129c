"""Builds what a bundle's inference config defines: with NumPy and the ONNX export if it can, and else with MONAI."""

from __future__ import annotations

import hashlib
import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from monai_nodule.arrays import Network
from monai_nodule.errors import InputError, reading
from monai_nodule.files import read_json
from monai_nodule.ranks import local_rank
from monai_nodule.scoring.bundles import EXPORT, INFERENCE, WEIGHTS, Bundle
from monai_nodule.scoring.runtime import OnnxNetwork, on_arrays
from monai_nodule.scoring.steps import BY_TARGET, Data, Recentring

logger = logging.getLogger(__name__)

EXPORT_RECORD = Path("models", "export.json")
EVALUATOR_PARTS = ("preprocessing", "input_keys", "network", "inferer", "postprocessing")
_REFERENCE = re.compile(r"@(\w+(?:(?:#|::)\w+)*)")
_CIRCUMSTANCES = ("bundle_root", "device")
_OWN_CODE = re.compile(r'"_target_": "(?!monai_nodule\.|monai\.|torch\.)\w+\.')


@dataclass(frozen=True)
class Transforms:
    """A config's `Compose`: its steps, to look at, and the function that runs them."""

    steps: Sequence[Any]
    run: Callable[[Data], Data]

    @classmethod
    def of(cls, transform: Any) -> Transforms:
        """From a MONAI transform, which is usually a `Compose`."""
        return cls(transform.flatten().transforms if hasattr(transform, "flatten") else [transform], transform)


@dataclass(frozen=True)
class Chain:
    """A bundle's preprocessing, network and postprocessing, ready to run on a dictionary.

    Attributes:
        recentring: the inferer of the outline bundle; None for a scoring bundle, whose `network` includes its own.
        input_keys: the entries that are the network's inputs.
    """

    bundle: Bundle
    preprocessing: Transforms
    input_keys: Sequence[str]
    network: Network
    postprocessing: Transforms
    recentring: Recentring | None = None

    def __call__(self, data: Data) -> Data:
        """Return the data with the network's first output, postprocessed, as "pred", and its others as "outputs"."""
        with self._explaining():
            data = self.preprocessing.run(data)
            inputs = [np.asarray(data[key], np.float32) for key in self.input_keys]
            formats = self.bundle.metadata["network_data_format"]["inputs"]
            # An input is a batch of views, or else one sample, which then goes with each view.
            inputs = [
                array[None] if array.ndim == 1 + len(formats[key]["spatial_shape"]) else array
                for key, array in zip(self.input_keys, inputs, strict=True)
            ]
            views = max(map(len, inputs))
            pred, *others = self.network(*(np.broadcast_to(array, (views, *array.shape[1:])) for array in inputs))
            return self.postprocessing.run(data | {"pred": pred, "outputs": others})

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """A config that was edited may fail in any way, and MONAI wraps the cause."""
        try:
            yield
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:
            if type(error).__name__ == "OutOfMemoryError":
                raise
            raise _config_error(self.bundle, error) from error


def load_chain(bundle: Bundle, device: str, *, embeddings: bool = False) -> Chain:
    """Return the bundle's chain on a device that `resolve_device` gave.

    With `embeddings`, the network's last output is that of the config's `embedding_layers`.
    """
    layers = bundle.config.get("embedding_layers", []) if embeddings else []
    if device == "cpu" and not layers:
        with suppress(_NeedsMonaiError):
            return _without_monai(bundle)
    return _with_monai(bundle, f"cuda:{local_rank()}" if device == "cuda" else "cpu", layers)


def chain_of_parts(bundle: Bundle, parts: dict[str, Any], device: Any, embedding_layers: Sequence[str] = ()) -> Chain:
    """Return the chain of what MONAI's parser has built, by the keys of the config's `evaluator`."""
    inferer = parts["inferer"]
    recentring = inferer if isinstance(inferer, Recentring) else None
    network = on_arrays(parts["network"], device, None if recentring else inferer, embedding_layers)
    preprocessing, postprocessing = (Transforms.of(parts[key]) for key in ("preprocessing", "postprocessing"))
    return Chain(bundle, preprocessing, parts["input_keys"], network, postprocessing, recentring)


def parse_with_monai(bundle: Bundle, device: str, keys: Sequence[str]) -> dict[str, Any]:
    """Return those arguments of the config's `evaluator`, once its `CheckpointLoader`s have loaded the weights."""
    from ignite.engine import Engine
    from monai.bundle.config_parser import ConfigParser

    root = str(bundle.root.absolute())
    parser = ConfigParser(json.loads(json.dumps(bundle.config)) | {"bundle_root": root, "device": device})
    # As under `monai.bundle run`, a config may name code in its bundle's folder.
    sys.path.insert(0, root)
    try:
        parts = {key: parser.get_parsed_content(f"evaluator#{key}") for key in keys}
        for number, handler in enumerate(bundle.config["handlers"]):
            if _loads_weights(handler) and (loader := parser.get_parsed_content(f"handlers#{number}")):
                with reading(loader.load_path):
                    loader(Engine(lambda *_: None))
    except Exception as error:
        raise _config_error(bundle, error) from error
    finally:
        sys.path.remove(root)
    return parts


def export_record(bundle: Bundle) -> dict[str, str]:
    """Return digests of all that the ONNX export stands for: the weights, and the config's part for the network."""
    config = bundle.config
    loaders = list(filter(_loads_weights, config["handlers"]))
    definition = {"evaluator": config["evaluator"]["network"], "handlers": loaders}
    waiting = _REFERENCE.findall(json.dumps(definition))
    while waiting:
        if (name := waiting.pop()) not in (*definition, *_CIRCUMSTANCES):
            definition[name] = _look_up(config, name)
            waiting += _REFERENCE.findall(json.dumps(definition[name]))
    text = json.dumps(definition, sort_keys=True)
    # A user's own code, a macro's file or other weights could change unseen.
    if _OWN_CODE.search(text) or '"%' in text or WEIGHTS.as_posix() not in text:
        return {}
    with (bundle.root / WEIGHTS).open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    return {"weights_sha256": weights, "network_sha256": hashlib.sha256(text.encode()).hexdigest()}


class _NeedsMonaiError(Exception):
    """The config says something that only MONAI can run."""


def _without_monai(bundle: Bundle) -> Chain:
    config: dict[str, Any] = bundle.config | {"bundle_root": str(bundle.root.absolute())}
    try:
        parts = {
            key: _build(config["evaluator"][key], config)
            for key in ("preprocessing", "input_keys", "inferer", "postprocessing")
        }
        record = export_record(bundle)
        is_fresh = record and read_json(bundle.root / EXPORT_RECORD) == record
    except (LookupError, TypeError, ValueError, OSError, RecursionError) as error:
        if isinstance(error, FileNotFoundError):
            _note_stale(bundle)
        raise _NeedsMonaiError from error
    if not is_fresh:
        if record:
            _note_stale(bundle)
        raise _NeedsMonaiError
    if not all(isinstance(parts[key], Transforms) for key in ("preprocessing", "postprocessing")):
        raise _NeedsMonaiError
    with reading(bundle.root / EXPORT):
        network = OnnxNetwork((bundle.root / EXPORT).read_bytes())
    return Chain(
        bundle, parts["preprocessing"], parts["input_keys"], network, parts["postprocessing"], parts["inferer"]
    )


def _note_stale(bundle: Bundle) -> None:
    logger.warning(
        "%s has no export of its present network, so it runs through MONAI. `monai-nodule export` makes one.",
        bundle.root.name,
    )


def _with_monai(bundle: Bundle, device: str, embedding_layers: Sequence[str]) -> Chain:
    parts = parse_with_monai(bundle, device, EVALUATOR_PARTS)
    return chain_of_parts(bundle, parts, device, embedding_layers)


def _build(value: Any, config: dict[str, Any]) -> Any:
    """The plain part of MONAI's config syntax: literals, references, and the package's own steps."""
    if isinstance(value, list):
        return [_build(item, config) for item in value]
    if isinstance(value, str) and _REFERENCE.fullmatch(value):
        return _build(_look_up(config, value[1:]), config)
    if isinstance(value, str) and value.startswith(("$", "%", "@")):
        raise _NeedsMonaiError
    if not isinstance(value, dict):
        return value
    arguments = {key: _build(item, config) for key, item in value.items() if key not in ("_target_", "_desc_")}
    if value["_target_"] == "SimpleInferer" and not arguments:
        return None
    if value["_target_"] == "Compose" and arguments.keys() == {"transforms"}:
        steps = arguments["transforms"]
        if not all(hasattr(step, "apply") for step in steps):
            raise _NeedsMonaiError
        return Transforms(steps, lambda data: reduce(lambda done, step: step.apply(done), steps, data))
    return BY_TARGET[value["_target_"]](**arguments)


def _look_up(config: Any, reference: str) -> Any:
    for key in re.split("#|::", reference):
        config = config[int(key)] if isinstance(config, list) else config[key]
    return config


def _loads_weights(handler: Any) -> bool:
    return isinstance(handler, dict) and str(handler.get("_target_")).endswith("CheckpointLoader")


def _config_error(bundle: Bundle, error: BaseException) -> InputError:
    while error.__cause__ and not isinstance(error, InputError):
        error = error.__cause__
    if isinstance(error, InputError):
        return InputError(str(error))
    cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
    return InputError(f"Can't run {bundle.root / INFERENCE}: {cause}")
