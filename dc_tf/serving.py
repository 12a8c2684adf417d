"""Exports a model in numbered versions, as a SavedModel or as ONNX graphs. docs/serving.md describes both."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

import dc_tf
from dc_tf import outputs, saving
from dc_tf.errors import InputError
from dc_tf.hierarchy.network import TreeNetwork
from dc_tf.kernels import graphs
from dc_tf.models import onnx_graphs, shared
from dc_tf.models.part_model import CHUNK_VOXELS

Tensors = dict[str, tf.Tensor]

_AT_ONCE = 4  # Chunks of a request.


def export(network: keras.Model, folder: outputs.PathLike) -> Path:
    """Writes the next numbered version in `folder`, whole or not at all, and returns its path.

    Example:
        export(dc_tf.load("chair").network, "served/chair")  # -> served/chair/1
    """
    version = next_version(folder)
    network = _in_float32(network)
    # A server finds only the variables that the saved object holds directly, not those inside Keras layers.
    module = tf.Module()
    module.weights = [weight.value for weight in network.weights]
    signatures = (_tree_signatures if isinstance(network, TreeNetwork) else _signatures)(network)
    with outputs.new_folder(version) as draft:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        try:
            tf.saved_model.save(module, str(draft), signatures, options)
        except tf.errors.OpError as error:  # How TensorFlow reports a full disk.
            raise OSError(f"{version}: cannot be written: {error.message.splitlines()[0]}") from error
        (draft / "assets.extra").mkdir()
        (draft / "assets.extra" / "model.json").write_text(_description(network))
    return version


def export_onnx(network: keras.Model, folder: outputs.PathLike, shares: bool = False) -> Path:
    """As `export`, for the graphs that pose and label. `shares` is the model's, from `dc_tf.load`."""
    if isinstance(network, TreeNetwork):
        raise InputError("a tree model has no ONNX graphs; export it as a SavedModel")
    version, own = next_version(folder), ("segment",) if shares else onnx_graphs.NAMES
    exported = onnx_graphs.export(_in_float32(network), own)
    if len(exported) < len(own):
        raise InputError("this model has operations that ONNX lacks; export it as a SavedModel")
    if shares:
        exported |= {name: shared.graph(name) for name in shared.NAMES}
    with outputs.new_folder(version) as draft:
        for name, graph in exported.items():
            (draft / f"{name}.onnx").write_bytes(graph.data)
        (draft / "model.json").write_text(_description(network))
    return version


def next_version(folder: outputs.PathLike) -> Path:
    """The path of the version after the highest in `folder`, which is the one a server will switch to."""
    folder = outputs.check_folder(folder)
    if any((folder / name).exists() for name in ("saved_model.pb", "segment.onnx")):
        raise InputError(f"{folder}: is itself one version of a model; give the folder that holds versions")
    names = [entry.name for entry in folder.glob("*")]
    return folder / str(1 + max((int(n) for n in names if n.isascii() and n.isdigit()), default=0))


def _description(network: keras.Model) -> str:
    facts = ("depth", "image_size") if isinstance(network, TreeNetwork) else ("part_names", "resolution")
    described = {**{name: getattr(network, name) for name in facts}, "dc_tf_version": dc_tf.__version__}
    return json.dumps(described, indent=2) + "\n"


def _in_float32(network: keras.Model) -> keras.Model:
    """A copy that computes in float32, because the server's processor may have no bfloat16."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "model.keras")
        saving.save(network, path)
        return saving.load(path, "float32")


def _signatures(network: keras.Model) -> dict[str, tf.types.experimental.ConcreteFunction]:
    names = list(network.part_names)
    grids = tf.TensorSpec((None, *[network.resolution] * 3), tf.uint8)

    def occupancy(voxels: tf.Tensor) -> tf.Tensor:
        return tf.cast(voxels > 0, tf.float32)

    # Traced once each, and shared by the signatures. Chunks that read variables would wait for each other.
    code_spec = tf.TensorSpec((None, len(names), network.decomposer.code_size))
    weights = graphs.snapshot([*network.decomposer.weights, *network.composer.weights])
    encode, label, decode = (
        graphs.traceable(function, weights, input_signature=[spec])
        for function, spec in (
            (lambda voxels: network.decompose(occupancy(voxels)), grids),
            (lambda voxels: network.segment(occupancy(voxels)), grids),
            (network.compose, code_spec),
        )
    )

    def in_chunks(function: Callable[..., tf.Tensor], gives: tf.TensorSpec, *inputs: tf.Tensor) -> tf.Tensor:
        return _in_chunks(function, gives, max(CHUNK_VOXELS // network.resolution**3, 1), *inputs)

    def swapped(voxels: tf.Tensor, donor: tf.Tensor, taken: tf.Tensor) -> tf.Tensor:
        return decode(tf.where(taken[:, :, None], encode(donor), encode(voxels)))

    def reconstruct(voxels: tf.Tensor) -> Tensors:
        return {"labels": in_chunks(lambda some: decode(encode(some)), grids, voxels)}

    def decompose(voxels: tf.Tensor) -> Tensors:
        codes = in_chunks(encode, code_spec, voxels)
        return {"codes": codes, "part_names": tf.tile([names], [tf.shape(voxels)[0], 1])}

    def compose(codes: tf.Tensor) -> Tensors:
        with tf.control_dependencies([_require(tf.math.is_finite(codes), "codes must be finite")]):
            return {"labels": in_chunks(decode, grids, codes)}

    def segment(voxels: tf.Tensor) -> Tensors:
        return {"labels": in_chunks(label, grids, voxels)}

    def swap(voxels: tf.Tensor, donor: tf.Tensor, part: tf.Tensor) -> Tensors:
        taken = tf.equal(
            tf.strings.lower(tf.strings.strip(part), "utf-8")[:, None], [n.lower() for n in names]
        )
        counts = tf.stack([tf.shape(tensor)[0] for tensor in (voxels, donor, part)])
        checks = [
            _require(tf.reduce_any(taken, axis=1), f"part must be one of: {', '.join(names)}"),
            _require(tf.equal(counts, counts[0]), "voxels, donor and part must have the same batch size"),
        ]
        with tf.control_dependencies(checks):
            return {"labels": in_chunks(swapped, grids, voxels, donor, taken)}

    return {
        "serving_default": _trace(reconstruct, voxels=grids),
        "decompose": _trace(decompose, voxels=grids),
        "compose": _trace(compose, codes=code_spec),
        "segment": _trace(segment, voxels=grids),
        "swap": _trace(swap, voxels=grids, donor=grids, part=tf.TensorSpec((None,), tf.string)),
    }


def _tree_signatures(network: TreeNetwork) -> dict[str, tf.types.experimental.ConcreteFunction]:
    def with_leaves(nodes: Tensors) -> Tensors:
        return {**nodes, "leaves": network.leaves(nodes["qualities"])}

    size = network.image_size
    images, grids = (tf.TensorSpec((None, *shape), tf.uint8) for shape in ((size, size, 3), (32, 32, 32)))
    signatures = {}
    if network.fast:
        signatures["from_voxels"] = _trace(
            lambda voxels: with_leaves(network.split(voxels > 0)), voxels=grids
        )
    # The photo networks' search for an object, and their backbone, belong to the package.
    signatures["serving_default"] = (
        signatures["from_voxels"]
        if network.networks == "photo"
        else _trace(lambda images: with_leaves(network.call(images)), images=images)
    )
    return signatures


def _in_chunks(
    function: Callable[..., tf.Tensor], gives: tf.TensorSpec, size: int, *inputs: tf.Tensor
) -> tf.Tensor:
    """A function of batches, on `size` rows at a time. That bounds its memory, and fills more cores."""
    count = (tf.shape(inputs[0])[0] + size - 1) // size
    results = tf.TensorArray(gives.dtype, count, infer_shape=False, element_shape=gives.shape)

    def step(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        rows = (tensor[index * size : (index + 1) * size] for tensor in inputs)
        return index + 1, results.write(index, function(*rows))

    _, results = tf.while_loop(
        lambda index, _: index < count, step, (0, results), parallel_iterations=_AT_ONCE
    )
    return results.concat()


def _require(condition: tf.Tensor, message: str) -> tf.Operation:
    return tf.debugging.Assert(tf.reduce_all(condition), [message])


def _trace(
    function: Callable[..., Tensors], **specs: tf.TensorSpec
) -> tf.types.experimental.ConcreteFunction:
    """Traces a signature that checks its inputs' shapes.

    A server does not, and the network's reshapes would read one 64³ grid as eight of 32³.
    """

    def checked(**inputs: tf.Tensor) -> Tensors:
        return function(**{name: tf.ensure_shape(inputs[name], spec.shape) for name, spec in specs.items()})

    named = {name: tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in specs.items()}
    return tf.function(checked, autograph=False).get_concrete_function(**named)
