import { type ReactNode, useEffect, useRef } from "react";
import { NavLink, useLocation, useNavigationType } from "react-router";
import { DialogHost, Icon } from "./components/index.ts";
import { Boundary } from "./frame/boundary.tsx";
import { ConnectionBanner, SessionSummary } from "./frame/connection.tsx";
import { ThemeButton } from "./frame/theme.tsx";
import { Screens, TOPICS } from "./routes.tsx";

function Sidebar(): ReactNode {
  return (
    <header className="sidebar">
      <div className="brand">
        <Icon name="logo" size={20} />
        Towline
      </div>
      <nav aria-label="Main">
        {TOPICS.map(({ to, title, icon }) => (
          <NavLink key={to} to={to} className="nav-link">
            <Icon name={icon} />
            {title}
          </NavLink>
        ))}
      </nav>
      <div className="sidebar-foot">
        <SessionSummary />
        <ThemeButton />
      </div>
    </header>
  );
}

export function App(): ReactNode {
  const { pathname } = useLocation();
  const isFollowedLink = useNavigationType() === "PUSH";
  const main = useRef<HTMLElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new screen starts at its top, but a new tab or filter does not
  useEffect(() => {
    if (!isFollowedLink) return;
    main.current?.focus({ preventScroll: true });
    window.scrollTo(0, 0);
  }, [pathname]);
  return (
    <DialogHost>
      <div className="app">
        <a className="skip-link" href="#screen">
          Skip to the content
        </a>
        <Sidebar />
        <main id="screen" ref={main} tabIndex={-1}>
          <ConnectionBanner />
          <Boundary key={pathname}>
            <Screens />
          </Boundary>
        </main>
      </div>
    </DialogHost>
  );
}
