// Reads a barcode or QR code from a photo of it.

const LIBRARY = new URL("vendor/zxing/zxing-0.21.3.min.js", import.meta.url);
// A small copy hides blur and noise, and a large one keeps thin bars apart.
const SIDES = [800, 1600, 2800];

/** @type {Promise<any> | undefined} */
let loading;

function library() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: LIBRARY });
    script.onload = () => resolve(Reflect.get(globalThis, "ZXing"));
    script.onerror = () => {
      loading = undefined;
      reject(new Error("The barcode reader could not be loaded"));
    };
    document.head.append(script);
  });
  return loading;
}

// Called early, so that reading a label still works once the network has gone.
export const prepare = () => library().catch(() => {});

/** @type {(image: ImageBitmap, side: number, turned: boolean) => HTMLCanvasElement} */
function drawn(image, side, turned) {
  const scale = Math.min(1, side / Math.max(image.width, image.height));
  const [width, height] = [image.width, image.height].map((length) => Math.ceil(length * scale));
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = turned ? [height, width] : [width, height];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  if (turned) context.setTransform(0, 1, -1, 0, height, 0);
  context.drawImage(image, 0, 0, width, height);
  return canvas;
}

/**
 * Resolves to the code's text, or to null.
 * @type {(file: File) => Promise<string | null>}
 */
export async function read(file) {
  const zxing = await library();
  const image = await createImageBitmap(file);
  const formats = ["QR_CODE", "DATA_MATRIX", "CODE_128", "CODE_39", "EAN_13"];
  /** @type {[unknown, unknown][]} */
  const options = [
    [zxing.DecodeHintType.POSSIBLE_FORMATS, formats.map((name) => zxing.BarcodeFormat[name])],
    [zxing.DecodeHintType.TRY_HARDER, true],
  ];
  const hints = new Map(options);
  for (const side of SIDES) {
    for (const turned of [false, true]) {
      const source = new zxing.HTMLCanvasElementLuminanceSource(drawn(image, side, turned));
      const bitmap = new zxing.BinaryBitmap(new zxing.HybridBinarizer(source));
      try {
        return new zxing.MultiFormatReader().decode(bitmap, hints).getText();
      } catch {
        // It throws when it finds no code.
      }
    }
  }
  return null;
}
