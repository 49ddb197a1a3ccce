// Reads what Python computed. A large page holds its parts as gzip, in base64.

async function unpack(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i += 1) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const stored = [...document.querySelectorAll("script[data-part]")];
const contents = stored[0].type === "application/json"
  ? stored.map((element) => JSON.parse(element.textContent))
  : await Promise.all(stored.map(unpack));
const parts = Object.fromEntries(stored.map((element, i) => [element.dataset.part, contents[i]]));
const { report } = parts;
const { word } = report;
