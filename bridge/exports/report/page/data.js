// Reads what document.py wrote into the page.

function bytesOf(base64) {
  const text = atob(base64),
    bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

async function unpackNumbers({ $packed, type, scale }) {
  const stream = new Blob([bytesOf($packed)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()),
    bytes = new Uint8Array(planes.length);
  const width = window[type].BYTES_PER_ELEMENT,
    count = planes.length / width;
  for (let byte = 0; byte < width; byte++) {
    for (let index = 0; index < count; index++) bytes[index * width + byte] = planes[byte * count + index];
  }
  const stored = new window[type](bytes.buffer);
  if (scale === 1) return stored;
  const numbers = new Float64Array(count);
  for (let index = 0; index < count; index++) numbers[index] = stored[index] / scale;
  return numbers;
}

/** Puts typed arrays in the place of all packed numbers in `holder`, at any depth. */
async function unpack(holder) {
  const pending = [];
  (function search(node) {
    for (const [key, value] of Object.entries(node)) {
      if (value?.$packed) pending.push(unpackNumbers(value).then((numbers) => (node[key] = numbers)));
      else if (value && typeof value === "object") search(value);
    }
  })(holder);
  await Promise.all(pending);
  return holder;
}

/** The address of a video: inside the page if it was exported, or else beside it. */
function addressOf(file) {
  const pieces = [...document.querySelectorAll("script[data-file]")].filter((piece) => piece.dataset.file === file);
  if (!pieces.length) return file;
  const parts = pieces.map((piece) => new Blob([bytesOf(piece.textContent)]));
  for (const piece of pieces) piece.remove();
  return URL.createObjectURL(new Blob(parts, { type: "video/mp4" }));
}
