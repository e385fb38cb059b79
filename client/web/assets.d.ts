/** The bundler gathers the style sheets that the page imports into main.css. */
declare module "*.css";
