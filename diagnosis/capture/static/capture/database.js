// Transactions on the phone's IndexedDB, which needs no secure context.

const STORES = ["device", "slides", "photos", "bytes"];
// Safari sometimes never answers a request to open.
const OPEN_TIMEOUT_MS = 5000;

/** @typedef {Record<string, IDBObjectStore>} Stores */

/** @type {Promise<IDBDatabase> | undefined} */
let connection;

/** @returns {Promise<IDBDatabase>} */
function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("smearlab-capture", 1);
    request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
    request.onerror = () => reject(request.error);
    request.onsuccess = () => resolve(request.result);
    setTimeout(() => reject(new Error("IndexedDB did not open")), OPEN_TIMEOUT_MS);
  });
}

/**
 * @param {IDBRequest} request
 * @returns {Promise<any>}
 */
export const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(stores: Stores) => T | Promise<T>} work
 */
async function attempt(mode, work) {
  const used = (connection ??= open());
  try {
    const transaction = (await used).transaction(STORES, mode, { durability: "strict" });
    const committed = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const stores = Object.fromEntries(STORES.map((name) => [name, transaction.objectStore(name)]));
    const done = (async () => work(stores))();
    // Work that throws halfway must not commit its first half.
    const undone = done.catch(() => transaction.abort());
    return (await Promise.all([done, committed, undone]))[0];
  } catch (error) {
    if (connection === used) connection = undefined;
    used.then((database) => database.close(), () => {});
    throw error;
  }
}

/**
 * Runs `work` in a transaction, and resolves once it is on disk. A phone that is short of memory
 * closes the connection without notice, so a failure is tried once more on a new one.
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(stores: Stores) => T | Promise<T>} work
 */
export const transact = (mode, work) => attempt(mode, work).catch(() => attempt(mode, work));
