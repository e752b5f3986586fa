// The small map of where a scan has been. Each disc is one field.

/** @import { Picker } from "./picker/picker.js" */

const LEAST_FIELDS_ACROSS = 7;

/** @type {(canvas: HTMLCanvasElement, picker: Picker) => void} */
export function drawMap(canvas, { places, tracker }) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const { width, height } = canvas;
  const points = [tracker.position, ...places.map(({ position }) => position)];
  const [across, down] = [points.map(({ x }) => x), points.map(({ y }) => y)].map((values) => {
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return { middle: (least + most) / 2, span: most - least + 1.5 };
  });
  const scale = Math.min(width / Math.max(across.span, LEAST_FIELDS_ACROSS), height / down.span);
  /** @param {{x: number, y: number}} point */
  const disc = ({ x, y }) => {
    context.beginPath();
    const [left, top] = [width / 2 + (x - across.middle) * scale, height / 2 + (y - down.middle) * scale];
    context.arc(left, top, scale / 2, 0, 2 * Math.PI);
  };
  context.clearRect(0, 0, width, height);
  for (const { position, isDropped } of places) {
    disc(position);
    context.fillStyle = isDropped ? "rgba(214, 130, 0, 0.55)" : "rgba(91, 45, 145, 0.35)";
    context.fill();
  }
  disc(tracker.position);
  context.lineWidth = 3;
  context.stroke();
}
