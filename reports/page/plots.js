// What the charts and the 3D view share.

const INK = "#1f2933";
const FONT = {family: "system-ui, sans-serif", size: 13, color: INK};
const PLOT = {responsive: true, displaylogo: false, showSendToCloud: false};

const colour = (k) => (k === null ? INK : DATA.palette[k % DATA.palette.length]);
// Plotly reads markup in its labels.
const asText = (name) => name.replace(/[&<>%]/g, (c) => `&#${c.charCodeAt(0)};`);
const errorName = (kind) => (kind === "both" ? "wrong class and place" : kind);

// The picture has a size of its own, whatever the screen's, and says what it shows.
function savePicture(format, data, layout, title, facts) {
  const subtitle = facts.join(" · ");
  const width = Math.max(layout.width ?? 0, 1000, 7.5 * subtitle.length), height = (layout.height ?? 440) + 80;
  const titled = {
    showlegend: true, ...layout, margin: {l: 24, r: 24, t: 80, b: 24},
    title: {text: asText(title), subtitle: {text: asText(subtitle)}, x: 0.02, font: {size: 18}},
  };
  const filename = [title, ...facts].join(" ").replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100).replace(/^-|-$/g, "");
  return Plotly.downloadImage({data, layout: titled}, {format, filename, width, height, scale: format === "png" ? 2 : 1});
}
