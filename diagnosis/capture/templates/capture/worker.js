// Caches one whole version of the capture page, so that it opens with no network.

const PREFIX = "smearlab-capture-";
const CACHE = `${PREFIX}{{ version }}`;
const URLS = JSON.parse("{{ urls|escapejs }}");

async function keep() {
  const cache = await caches.open(CACHE);
  await cache.addAll(URLS.map((url) => new Request(url, { cache: "no-cache" })));
  await self.skipWaiting();
}

async function dropOlder() {
  const older = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await self.clients.claim();
}

async function keptOrFetched(request, path) {
  return (await caches.match(path, { cacheName: CACHE, ignoreVary: true })) ?? fetch(request);
}

self.addEventListener("install", (event) => event.waitUntil(keep()));
self.addEventListener("activate", (event) => event.waitUntil(dropOlder()));
self.addEventListener("fetch", (event) => {
  const path = new URL(event.request.url).pathname;
  if (URLS.includes(path)) event.respondWith(keptOrFetched(event.request, path));
});
