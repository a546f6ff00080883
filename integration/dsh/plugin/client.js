// The card in DSH's settings. It runs in the browser.
/** @type {any} */ (window).__ModuleLoader__.load({
  id: "paddock-dsh",
  /** @param {(name: string) => any} load */
  factory(load) {
    const { createElement: element, useEffect, useState } = load("react");
    const styles = {
      card: { listStyle: "none", padding: "14px 16px", border: "1px solid #8884", borderRadius: 12, fontSize: 13, lineHeight: 1.5 },
      title: { fontSize: 15, fontWeight: 600 },
      text: { margin: "4px 0 8px", opacity: 0.7 },
      link: { color: "inherit", fontWeight: 600 },
    };

    function Card() {
      const [page, setPage] = useState();
      useEffect(() => {
        // The service may have started, on a new port, while the user was away.
        const look = () => fetch("/paddock/page").then((response) => response.json()).then(setPage, () => setPage({}));
        void look();
        window.addEventListener("focus", look);
        return () => window.removeEventListener("focus", look);
      }, []);
      const action = page?.address
        ? element("a", { href: page.address, target: "_blank", rel: "noreferrer", style: styles.link }, "Open paddock's page")
        : page && element("span", null, "To edit them on a page, start ", element("code", null, "paddock serve"), ".");
      return element(
        "li",
        { style: styles.card, "data-paddock": "" },
        element("div", { style: styles.title }, "paddock"),
        element("p", { style: styles.text }, "Trusted directories, command rules and read restrictions come from paddock's policy."),
        action,
      );
    }

    return {
      inject: ["slots"],
      /** @param {any} ctx */
      apply: (ctx) => void ctx.slots.inject("settings.plugin.item", () => ctx.slots.register({ name: "settings.plugin.item", key: "paddock" }, Card)),
    };
  },
});
