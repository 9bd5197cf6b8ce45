// supergateway has no option for its address, and would start processes for anyone on the network.
import { Server } from "node:net";

const { listen } = Server.prototype;

/** @param {unknown[]} given The port, and a callback. */
Server.prototype.listen = function (...given) {
  return Reflect.apply(listen, this, [given[0], "127.0.0.1", given[1]]);
};
