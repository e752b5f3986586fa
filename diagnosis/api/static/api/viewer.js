import { csrfToken } from "../labsite/frame.js";

const viewer = document.getElementById("viewer");

SwaggerUIBundle({
  domNode: viewer,
  url: viewer.dataset.schema,
  defaultModelsExpandDepth: -1,
  validatorUrl: null,
  // It colours code through inline styles, which the content security policy refuses.
  syntaxHighlight: false,
  requestInterceptor(request) {
    if (!request.headers.Authorization) request.headers["X-CSRFToken"] = csrfToken;
    return request;
  },
});
