// What the camera saw when its last scan ended, to tell that the slide has not been changed since.
// It is a coarse pattern of cells, with no code or name.

const KEY = "smearlab-last-view";

/** @param {Int8Array} pattern */
export function remember(pattern) {
  try {
    localStorage.setItem(KEY, JSON.stringify([...pattern]));
  } catch {
    // A full storage must not keep a scan from ending.
  }
}

export function recall() {
  const stored = localStorage.getItem(KEY);
  return stored ? Int8Array.from(JSON.parse(stored)) : undefined;
}
