import { render } from "preact";
import { App } from "./app.tsx";
import { followLinks } from "./common/location.ts";

followLinks();
// A new address that is pasted into this tab may differ only in its token, and would then load nothing.
addEventListener("hashchange", () => location.hash.startsWith("#token=") && location.reload());
render(<App />, document.body);
