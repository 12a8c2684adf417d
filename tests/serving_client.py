"""Runs every signature of a SavedModel in a process that cannot import dc_tf.

usage: python serving_client.py VERSION_FOLDER INPUTS.npz RESULTS.npz
"""

import sys

sys.modules["dc_tf"] = None  # Importing it now raises.

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

folder, inputs, results = sys.argv[1], dict(np.load(sys.argv[2])), {}
# Each graph runs once. test_serving.py's own session optimises them, as a server does.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    for name, signature in tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def.items():
        feeds = {tensor.name: inputs[key] for key, tensor in signature.inputs.items()}
        if not name.startswith("__"):
            fetches = {f"session {name} {key}": tensor.name for key, tensor in signature.outputs.items()}
            results |= session.run(fetches, feeds)

served = tf.saved_model.load(folder)
for name, function in served.signatures.items():
    arguments = {key: tf.constant(inputs[key]) for key in function.structured_input_signature[1]}
    results |= {f"object {name} {key}": value.numpy() for key, value in function(**arguments).items()}

np.savez(sys.argv[3], **{key: v.astype(bytes) if v.dtype == object else v for key, v in results.items()})
