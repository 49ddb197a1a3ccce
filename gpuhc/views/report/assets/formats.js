// Numbers and words as the reader sees them.

const numberFormats = new Map();

/** To so many significant digits, but with every digit before the point. */
function formatNumber(value, digits = 4, { padded = false, compact = false } = {}) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) {
    return Number(value.toPrecision(digits)).toExponential().replaceAll("-", "−");
  }
  const options = compact && size >= 1e6 ? { notation: "compact", maximumSignificantDigits: digits }
    : size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 }
      : { maximumSignificantDigits: digits, minimumSignificantDigits: padded && size ? digits : 1 };
  const key = JSON.stringify(options);
  if (!numberFormats.has(key)) numberFormats.set(key, new Intl.NumberFormat("en-US", options));
  return numberFormats.get(key).format(value || 0).replace("-", "−");
}

const formatScore = (value, decimals = 2) => (
  value === null ? "–" : Number(value.toFixed(decimals)).toFixed(decimals).replace("-", "−")
);

function formatShare(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

const counted = (count, noun = word) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** For places with no room to wrap. The whole text must be at hand nearby. */
function shortened(text, length) {
  if (text.length <= length) return text;
  const letters = [...text];
  const tail = Math.floor(length / 3);
  if (letters.length <= length) return text;
  return `${letters.slice(0, length - 1 - tail).join("")}…${letters.slice(-tail).join("")}`;
}
