export const json = {
  nodes: [
    { id: "order", type: "input", config: { type: "integer" } },
    { id: "price", type: "price" },
    { id: "euros", type: "output" },
  ],
  edges: [
    { from: "order.value", to: "price.order" },
    { from: "price.euros", to: "euros.value" },
  ],
};
