// TODO: other currencies
const cents = (text) => Math.round(Number(text) * 100);

module.exports = { cents };
