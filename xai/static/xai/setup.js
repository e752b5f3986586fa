// What the server put in the page.

export const { method, methods, mostCells, text, url } = JSON.parse(
  document.getElementById("maps-setup").textContent,
);
