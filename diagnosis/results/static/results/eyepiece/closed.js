// On a reading that was signed or replaced: offer a way on for changes that this device never sent.

import { storedEntries } from "../../review/client/outbox.js";
import { startClient } from "../../review/client/start.js";

if (storedEntries().length) startClient(() => {});
