import { Component, type ReactNode } from "react";
import { Failed, Page } from "../components/index.ts";
import { problemOf } from "../hub/index.ts";

interface Caught {
  readonly error?: unknown;
}

/** Keeps the navigation working when a screen cannot be drawn. */
export class Boundary extends Component<{ readonly children: ReactNode }, Caught> {
  override state: Caught = {};

  static getDerivedStateFromError(error: unknown): Caught {
    return { error };
  }

  override render(): ReactNode {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Page title="Something went wrong">
        <Failed
          what="this screen"
          error={problemOf(this.state.error)}
          retry={() => this.setState({ error: undefined })}
        />
      </Page>
    );
  }
}
