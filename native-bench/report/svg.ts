/** The frame and the marks that all charts share. A chart has its own background, and follows the reader's dark mode. */
export const WIDTH = 880;
export const MARGIN = 32;
/** Where a chart's own marks start. */
export const TOP = 96;
const FOOT = 52;

const STYLE = `
:root { --paper: #fff; --edge: #d8dee4; --ink: #1f2328; --dim: #656d76; --ours: #0d9488; --peer: #a7b1bc; --behind: #d9622b }
@media (prefers-color-scheme: dark) {
  :root { --paper: #0d1117; --edge: #30363d; --ink: #e6edf3; --dim: #9198a1; --ours: #2dd4bf; --peer: #59636e; --behind: #f0883e }
}
text { font: 13px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: var(--ink); dominant-baseline: central }
.title { font-size: 21px; font-weight: 700 } .big { font-size: 24px; font-weight: 700 } .strong { font-weight: 700 }
.dim { fill: var(--dim) } .small { font-size: 11px } .end { text-anchor: end } .middle { text-anchor: middle }
.ours { fill: var(--ours) } .peer { fill: var(--peer) } .behind { fill: var(--behind) } .pale { opacity: .4 }
.paper { fill: var(--paper); stroke: var(--edge) } .grid { stroke: var(--edge) } .ink { stroke: var(--ink) }
`;

const escaped = (text: string): string => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const short = (value: number): number => Math.round(value * 10) / 10;

export const text = (x: number, y: number, content: string, classes = ''): string =>
  `<text x="${short(x)}" y="${short(y)}"${classes && ` class="${classes}"`}>${escaped(content)}</text>`;

/** `y` is its middle. It stays visible however small its value. */
export const bar = (x: number, y: number, width: number, height: number, classes: string): string =>
  `<rect x="${short(x)}" y="${short(y - height / 2)}" width="${short(Math.max(width, 1.5))}" height="${height}" rx="2" class="${classes}"/>`;

export const line = (x1: number, y1: number, x2: number, y2: number, classes: string): string =>
  `<path d="M${short(x1)} ${short(y1)}L${short(x2)} ${short(y2)}" class="${classes}"/>`;

export interface Captions {
  readonly title: string;
  readonly subtitle: string;
  readonly footer: string;
}

export function chart({ title, subtitle, footer }: Captions, marks: string[], bottom: number): string {
  const height = bottom + FOOT;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${escaped(title)}</title><style>${STYLE}</style>`,
    `<rect x=".5" y=".5" width="${WIDTH - 1}" height="${height - 1}" rx="10" class="paper"/>`,
    text(MARGIN, 38, title, 'title'),
    text(MARGIN, 64, subtitle, 'dim'),
    ...marks,
    text(MARGIN, height - 24, footer, 'dim small'),
    '</svg>\n',
  ].join('\n');
}
