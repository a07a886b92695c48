const SIDE = 32; // as in classifier.py
const PEN = 4.5; // the width of a stroke in the training images, in those pixels
const WIDEST = 23; // and the width of their digits

const element = (id) => document.getElementById(id);
const pad = element("pad");
const worker = new Worker("worker.js", { type: "module" });

const rows = Array.from({ length: 10 }, (_, digit) => {
  const row = element("row").content.firstElementChild.cloneNode(true);
  row.querySelector("b").textContent = digit;
  return element("bars").appendChild(row);
});

let strokes = [];
let busy = true; // until Python has started
let stale = false; // the drawing has changed since it was last sent

function trace(context, width, place) {
  Object.assign(context, { lineWidth: width, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const stroke of strokes) {
    context.moveTo(...place(stroke[0]));
    for (const point of stroke) context.lineTo(...place(point));
  }
  context.stroke();
}

// The strokes as the training images were prepared: centred, at full height, and with a pen of one width.
function bitmap() {
  const [across, down] = [0, 1].map((axis) => {
    const values = strokes.flat().map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, size: Math.max(high - low, 1) };
  });
  const scaleY = (SIDE - PEN) / Math.max(down.size, across.size / 2);
  const scaleX = Math.min(scaleY, (WIDEST - PEN) / across.size);
  const context = new OffscreenCanvas(SIDE, SIDE).getContext("2d");
  trace(context, PEN, ([x, y]) => [SIDE / 2 + (x - across.middle) * scaleX, SIDE / 2 + (y - down.middle) * scaleY]);
  return context.getImageData(0, 0, SIDE, SIDE).data.filter((_, index) => index % 4 === 3);
}

function ask() {
  if (!busy && stale && strokes.length) {
    [busy, stale] = [true, false];
    worker.postMessage(bitmap());
  }
  element("result").ariaBusy = busy;
}

function show({ image = [], probabilities = [] }) {
  const best = probabilities.indexOf(Math.max(...probabilities));
  element("digit").textContent = best < 0 ? "" : best;
  rows.forEach((row, digit) => {
    const share = probabilities[digit] ?? 0;
    row.classList.toggle("best", digit === best);
    row.style.setProperty("--share", share);
    row.querySelector("small").textContent = best < 0 ? "" : `${Math.round(share * 100)}%`;
  });
  const pixels = new ImageData(8, 8);
  image.forEach((ink, index) => pixels.data.set([255, 244, 230, ink * 255], index * 4));
  element("seen").getContext("2d").putImageData(pixels, 0, 0);
}

function redraw() {
  const context = pad.getContext("2d");
  context.reset();
  context.strokeStyle = "#fff4e6";
  trace(context, pad.width / 22, (point) => point);
  element("hint").hidden = strokes.length > 0;
  stale = true;
  ask();
}

function extend(event) {
  const scale = pad.width / pad.clientWidth;
  strokes.at(-1)?.push([event.offsetX * scale, event.offsetY * scale]);
  redraw();
}

pad.onpointerdown = (event) => {
  if (!event.isPrimary || event.button) return;
  pad.setPointerCapture(event.pointerId);
  strokes.push([]);
  extend(event);
};
pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && extend(event);

element("clear").onclick = () => {
  strokes = [];
  redraw();
  show({});
};

const report = (text) => (element("status").textContent = text);

worker.onerror = (event) => report(`Python failed: ${event.message ?? "its worker did not load"}`);
worker.onmessage = ({ data }) => {
  if (data.error) return report(`Python failed: ${data.error}`);
  if (data.ready) report(`Python ${data.ready} is ready`);
  else if (strokes.length) {
    show(data);
    report(`Classified in ${Math.round(data.milliseconds)} ms`);
  }
  busy = false;
  ask();
};
