// What the server put in the page: the sheet, addresses, limits and translated text.

export const setup = JSON.parse(document.getElementById("setup").textContent);
export const { confirms, limits, text, urls } = setup;
