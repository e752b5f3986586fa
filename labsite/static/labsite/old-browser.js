// Tells the user of a browser before Chrome 100, Firefox 115 or Safari 15.4. It is ES5 for their sake.

(function () {
  var firefox = /Firefox\/(\d+)/.exec(navigator.userAgent);
  // This method came with exactly those releases of Chrome and Safari.
  var isRecent = window.AbortSignal && "throwIfAborted" in AbortSignal.prototype;
  if (!isRecent || (firefox && Number(firefox[1]) < 115)) {
    document.getElementById("old-browser").removeAttribute("hidden");
  }
})();
