// The libraries that pages load with a script tag.

declare var Chart: any;
declare var SwaggerUIBundle: any;
declare var ZXing: any;
declare var htmx: any;
