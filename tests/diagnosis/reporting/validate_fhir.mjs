// Validates a JSON list of FHIR R4 resources from stdin, and prints a list of problems for each.

import { json } from "node:stream/consumers";
import { stdin, stdout } from "node:process";

import { indexStructureDefinitionBundle, OperationOutcomeError, validateResource } from "@medplum/core";
import { readJson } from "@medplum/definitions";

for (const name of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));

function problems(resource) {
  try {
    return validateResource(resource);
  } catch (error) {
    if (error instanceof OperationOutcomeError) return error.outcome.issue;
    throw error;
  }
}

stdout.write(JSON.stringify((await json(stdin)).map(problems)));
