// The page that `towline ui` serves. It gets its data through hub/, and each other folder holds the screens of a topic.

import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { App } from "./app.tsx";
import { HubProvider } from "./hub/index.ts";

// Without transitions, a field whose value is in the address changes with each key.
createRoot(document.getElementById("root") as HTMLElement).render(
  <BrowserRouter useTransitions={false}>
    <HubProvider>
      <App />
    </HubProvider>
  </BrowserRouter>,
);
