import { type ReactNode, useEffect, useId } from "react";
import { Link, useSearchParams } from "react-router";
import { formatCount } from "./text.ts";

interface PageProps {
  readonly title: string;
  /** The screens above this one. */
  readonly crumbs?: readonly { readonly title: string; readonly to: string }[];
  readonly badge?: ReactNode;
  readonly subtitle?: ReactNode;
  readonly actions?: ReactNode;
  readonly children?: ReactNode;
}

/** One screen. Its children stand below each other, evenly spaced. */
export function Page({ title, crumbs, badge, subtitle, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Towline`;
  }, [title]);
  return (
    <div className="page">
      <div className="page-header">
        <div className="page-heading">
          {crumbs && (
            <nav className="crumbs" aria-label="Breadcrumb">
              {crumbs.map((crumb) => (
                <span key={crumb.to}>
                  <Link to={crumb.to}>{crumb.title}</Link>
                </span>
              ))}
            </nav>
          )}
          <div className="row">
            <h1 className="wrap">{title}</h1>
            {badge}
          </div>
          {subtitle && <p className="muted wrap">{subtitle}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

const Count = ({ of }: { readonly of: number | undefined }): ReactNode =>
  of !== undefined && <span className="count">{formatCount(of)}</span>;

interface SectionProps {
  readonly title: string;
  readonly count?: number;
  readonly badge?: ReactNode;
  readonly actions?: ReactNode;
  /** The children reach the edges, as a table, a diff or a list of `items` should. */
  readonly flush?: boolean;
  readonly children: ReactNode;
}

/** A card with a heading. */
export function Section({ title, count, badge, actions, flush, children }: SectionProps): ReactNode {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <div className="section-header">
        <div className="row">
          <h2 id={id} className="wrap">
            {title}
          </h2>
          <Count of={count} />
          {badge}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {flush ? children : <div className="section-body stack">{children}</div>}
    </section>
  );
}

export interface Tab<Id extends string = string> {
  readonly id: Id;
  readonly title: string;
  readonly count?: number | undefined;
}

/** The tab that the address names, or else the first. */
export function useTab<Id extends string>(tabs: readonly Tab<Id>[]): Id {
  const [params] = useSearchParams();
  return (tabs.find(({ id }) => id === params.get("tab")) ?? tabs[0])?.id as Id;
}

interface TabsProps {
  readonly label: string;
  readonly tabs: readonly Tab[];
  readonly current: string;
}

/** Each tab is a link, which keeps the rest of the address. */
export function Tabs({ label, tabs, current }: TabsProps): ReactNode {
  const [params] = useSearchParams();
  const searchFor = (id: string): string => {
    const next = new URLSearchParams(params);
    if (id === tabs[0]?.id) next.delete("tab");
    else next.set("tab", id);
    return next.toString();
  };
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ id, title, count }) => (
        <Link
          key={id}
          className="tab"
          to={{ search: searchFor(id) }}
          aria-current={id === current ? "page" : undefined}
        >
          {title}
          <Count of={count} />
        </Link>
      ))}
    </nav>
  );
}
