// Opens this device's guide, and goes on to HTTPS as soon as the device trusts the certificate.

const RETRY_MS = 2000;
const onward = /** @type {HTMLAnchorElement} */ (document.getElementById("onward"));

function guideName() {
  if (/Android/.test(navigator.userAgent)) return "android";
  // An iPad calls itself a Mac, but no Mac has a touch screen.
  return /Mac OS/.test(navigator.userAgent) && navigator.maxTouchPoints > 0 ? "iphone" : "computer";
}

async function tryHttps() {
  try {
    await fetch(new URL("/healthz", onward.href), { mode: "no-cors", cache: "no-store" });
    location.replace(onward.href);
  } catch {
    setTimeout(tryHttps, RETRY_MS);
  }
}

document.getElementById(guideName())?.setAttribute("open", "");
onward.hash = location.hash;
tryHttps();
