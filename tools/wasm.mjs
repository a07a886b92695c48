// Runs Python on Pyodide or on MicroPython's WebAssembly port, and prints the iterator that it leaves in `lines`.
//
//     node tools/wasm.mjs path/to/{pyodide,micropython}.mjs CODE FOLDER...
//
// The folders are copied into the runtime's own file system, under the same names. PYTHONPATH is honoured.

import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

const [module, code, ...folders] = process.argv.slice(2);
const { loadPyodide, loadMicroPython } = await import(pathToFileURL(module));
const python = await (loadPyodide ? loadPyodide() : loadMicroPython({ heapsize: 64 << 20 }));
if (loadMicroPython) python.runPython("import gc; gc.threshold(16 << 20)"); // it would collect after every 16 KB

function copyIn(folder) {
  python.FS.mkdirTree(folder);
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isFile()) python.FS.writeFile(path, readFileSync(path));
    else if (entry.name !== "__pycache__") copyIn(path);
  }
}

const searchPath = process.env.PYTHONPATH.split(delimiter);
folders.forEach(copyIn);

try {
  python.runPython(`import sys\nsys.path[:0] = ${JSON.stringify(searchPath)}\n${code}`);
  // A line at a time, because this MicroPython collects garbage only between calls from JavaScript.
  for (;;) {
    python.runPython("line = next(lines, '')");
    const line = python.globals.get("line");
    if (!line) break;
    console.log(line);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
