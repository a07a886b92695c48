// Runs Python off the page's thread, so that drawing stays smooth. Each bitmap that it is sent gets one answer.

import { loadPyodide } from "./pyodide/pyodide.mjs";

async function download(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`cannot load ${name}: status ${response.status}`);
  return [name, new Uint8Array(await response.arrayBuffer())];
}

try {
  const names = ["singe.zip", "classifier.py", "digits.safetensors"];
  const [python, ...files] = await Promise.all([loadPyodide(), ...names.map(download)]);
  for (const [name, bytes] of files) python.FS.writeFile(name, bytes);

  const classify = python.runPython(`
import json, sys
sys.path.append("singe.zip")
from classifier import SIDE, Classifier

classifier = Classifier("digits.safetensors")
classifier.classify(bytes(SIDE * SIDE))  # loads the ops before the first stroke
lambda ink: json.dumps(classifier.classify(ink.to_bytes()))
`);

  onmessage = ({ data: ink }) => {
    const start = performance.now();
    const answer = JSON.parse(classify(ink));
    postMessage({ ...answer, milliseconds: performance.now() - start });
  };
  postMessage({ ready: python.runPython("sys.version.split()[0]") });
} catch (error) {
  postMessage({ error: error.message });
}
