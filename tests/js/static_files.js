// A module hook that finds scripts as Django serves them: every app's static folder is one folder.
// A query on a module's address is passed on to its imports, which gives a test fresh copies.

import { existsSync } from "node:fs";

const FOLDERS = ["diagnosis/review/static/", "diagnosis/results/static/", "diagnosis/static/"];

export function resolve(specifier, context, next) {
  const wanted = specifier.startsWith(".") && new URL(specifier, context.parentURL);
  const [, path] = wanted ? wanted.pathname.split(/\/static\/(?!.*\/static\/)/) : [];
  const found = path && FOLDERS.map((folder) => new URL(`../../${folder}${path}`, import.meta.url)).find(existsSync);
  return next(found ? found.href + (wanted.search || new URL(context.parentURL).search) : specifier, context);
}
