- name: get_order
  description: Look up an order.
  parameters:
    type: object
    properties: {order_id: {type: string}}
    required: [order_id]
- name: refund
  description: Refund an order to the card that paid for it.
  parameters:
    type: object
    properties: {order_id: {type: string}, amount: {type: number}}
    required: [order_id, amount]
