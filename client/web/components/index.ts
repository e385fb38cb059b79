// What the screens are built from. Their colours and sizes are in ../styles/.

export * from "./action.tsx";
export * from "./badge.tsx";
export * from "./controls.tsx";
export * from "./dialog.tsx";
export * from "./diff.tsx";
export * from "./health.ts";
export * from "./icon.tsx";
export * from "./links.tsx";
export * from "./page.tsx";
export * from "./paths.ts";
export * from "./states.tsx";
export * from "./table.tsx";
export * from "./text.ts";
export * from "./time.tsx";
export * from "./values.tsx";
