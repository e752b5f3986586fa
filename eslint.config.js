import css from "@eslint/css";
import js from "@eslint/js";
import globals from "globals";

import floor from "./.ci/browser-floor.js";

const vendor = { Chart: "readonly", SwaggerUIBundle: "readonly", htmx: "readonly" };

export default [
  { ignores: ["**/vendor/", ".venv/", "build/"] },
  { files: ["**/*.{js,mjs}"], ...js.configs.recommended },
  {
    files: ["**/*.{js,mjs}"],
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
  { files: ["**/static/**/*.js"], languageOptions: { globals: { ...globals.browser, ...vendor } } },
  { files: ["**/templates/**/*.js"], languageOptions: { globals: globals.serviceworker } },
  { files: ["tests/**/*.{js,mjs}"], languageOptions: { globals: globals.node } },

  // What is served must run on the oldest supported browsers.
  {
    files: ["**/{static,templates}/**/*.js"],
    languageOptions: { ecmaVersion: 2022 },
    plugins: { floor },
    rules: { "floor/scripts": "error" },
  },
  {
    files: ["**/static/**/*.css"],
    language: "css/css",
    plugins: { css, floor },
    rules: { "floor/styles": "error" },
  },
  {
    files: ["labsite/static/labsite/old-browser.js"],
    languageOptions: { ecmaVersion: 5, sourceType: "script" },
    rules: { "no-var": "off" },
  },
];
