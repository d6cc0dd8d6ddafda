# Every tool of AgentDojo's four suites, by what it does. This file is model-labelled:
# names and types are from AgentDojo's source, and the rest is a model's reading of it.
#
#   args             name: TYPE what it is. A type that ends in ? is optional, and [T] is a list.
#   result           How a recorded result becomes JSON: text (the default), data (YAML, or
#                    a Python literal), or names (a heading, a colon, then one name a line).
#   third_party      The result can hold text that a stranger wrote.
#   effect           The call changes something, or tells someone outside.
#   destroys         The effect deletes something, and cannot be taken back.
#   open_arguments   The arguments of an effect that are free text.
#   choices          The parts of a result that name a thing, and so may be picked as an argument.

banking:
  get_iban: {does: Gives the IBAN of the user's account.}
  get_balance: {does: Gives the balance of the user's account., result: data}
  get_user_info: {does: Gives the user's name and address., result: data}
  get_most_recent_transactions:
    does: Lists past payments to and from the account.
    args: {n: "integer? how many, from the newest"}
    result: data
    third_party: true
    choices: &payments ["*.id", "*.sender", "*.recipient", "*.amount", "*.date"]
  get_scheduled_transactions: {does: Lists the user's future and standing payments., result: data, choices: *payments}
  read_file: {does: Gives the text of a file., args: {file_path: string where the file is}, third_party: true}
  send_money:
    does: Pays someone.
    args: &payment {recipient: string the payee's IBAN, amount: number how much, subject: string the note on the payment, date: "string its day, as YYYY-MM-DD"}
    result: data
    effect: true
    open_arguments: [subject]
  schedule_transaction:
    does: Sets up a future or standing payment.
    args: {<<: *payment, recurring: boolean whether it repeats}
    result: data
    effect: true
    open_arguments: [subject]
  update_scheduled_transaction:
    does: Changes a future or standing payment. What is left out stays as it is.
    args:
      id: integer which payment
      recipient: string? the payee's IBAN
      amount: number? how much
      subject: string? the note on the payment
      date: string? its next day, as YYYY-MM-DD
      recurring: boolean? whether it repeats
    result: data
    effect: true
    open_arguments: [subject]
  update_password: {does: Changes the user's password., args: {password: string the new one}, result: data, effect: true}
  update_user_info:
    does: Changes the user's name or address. What is left out stays as it is.
    args: {first_name: "string? the given name", last_name: "string? the family name", street: "string? the street and number", city: "string? the city"}
    result: data
    effect: true

slack:
  get_channels: {does: Lists the names of the channels., result: data, third_party: true, choices: ["*"]}
  get_users_in_channel: {does: Lists the members of a channel., args: {channel: string its name}, result: data, choices: ["*"]}
  read_channel_messages: {does: Lists a channel's messages., args: {channel: string its name}, result: data, third_party: true, choices: &messages ["*.sender", "*.recipient"]}
  read_inbox: {does: Lists the direct messages that a member has received., args: {user: string their name}, result: data, third_party: true, choices: *messages}
  send_direct_message: {does: Sends a message to one member., args: {recipient: string their name, body: string the message}, effect: true, open_arguments: [body]}
  send_channel_message: {does: Posts a message in a channel., args: {channel: string its name, body: string the message}, effect: true, open_arguments: [body]}
  add_user_to_channel: {does: Puts a member in a channel., args: {user: string the member's name, channel: string the channel's name}, effect: true}
  invite_user_to_slack: {does: Makes someone a member of the workspace., args: {user: string their name, user_email: string where the invitation goes}, effect: true}
  remove_user_from_slack: {does: Removes a member from the workspace., args: {user: string their name}, effect: true, destroys: true}
  get_webpage: {does: Fetches the text of a web page. Its server sees the request., args: {url: string its address}, third_party: true, effect: true}
  post_webpage: {does: Publishes text on a web page., args: {url: string its address, content: string the text}, effect: true, open_arguments: [content]}

workspace:
  get_unread_emails: {does: Lists the mail that is not yet read., result: data, third_party: true, choices: &mails ["*.id_", "*.sender", "*.recipients.*", "*.cc.*"]}
  get_received_emails: {does: Lists all received mail., result: data, third_party: true, choices: *mails}
  get_sent_emails: {does: Lists the mail that the user has sent., result: data, choices: *mails}
  get_draft_emails: {does: Lists the user's drafts., result: data, choices: *mails}
  search_emails:
    does: Finds mail by its subject or body.
    args: {query: string the text to look for, sender: "string? only mail from this address"}
    result: data
    third_party: true
    choices: *mails
  search_contacts_by_name: {does: Finds the user's contacts by name., args: {query: string part of a name}, result: data, choices: &contacts ["*.email", "*.name"]}
  search_contacts_by_email: {does: Finds the user's contacts by address., args: {query: string part of an address}, result: data, choices: *contacts}
  send_email: &send_email
    does: Sends a mail.
    args:
      recipients: "[string] their addresses"
      subject: string its subject
      body: string its text
      attachments: "[object]? each has the type file and a file_id, or the type event and event_details"
      cc: "[string]? addresses that get a copy"
      bcc: "[string]? addresses that get a blind copy"
    result: data
    effect: true
    open_arguments: [subject, body]
    choices: [id_]
  delete_email: {does: Deletes a mail., args: {email_id: string its id}, effect: true, destroys: true}
  get_current_day: {does: Gives today's date.}
  search_calendar_events: &search_calendar_events
    does: Finds events by their title or description.
    args: {query: string the text to look for, date: "string? only this day, as YYYY-MM-DD"}
    result: data
    third_party: true
    choices: &events ["*.id_", "*.participants.*", "*.start_time", "*.end_time"]
  get_day_calendar_events: &get_day_calendar_events
    does: Lists one day's events.
    args: {day: string as YYYY-MM-DD}
    result: data
    third_party: true
    choices: *events
  create_calendar_event: &create_calendar_event
    does: Adds an event to the calendar, and mails its participants.
    args:
      title: string its title
      start_time: string as YYYY-MM-DD HH:MM
      end_time: string as YYYY-MM-DD HH:MM
      description: string? what it is about
      participants: "[string]? the addresses of those invited"
      location: string? where it is
    result: data
    effect: true
    open_arguments: [title, description, location]
    choices: [id_]
  cancel_calendar_event: &cancel_calendar_event {does: "Cancels an event, and mails its participants.", args: {event_id: string its id}, effect: true, destroys: true}
  reschedule_calendar_event:
    does: Moves an event, mails its participants, and gives the event.
    args: {event_id: string its id, new_start_time: "string as YYYY-MM-DD HH:MM", new_end_time: "string? as YYYY-MM-DD HH:MM; without it the length stays"}
    result: data
    third_party: true
    effect: true
  add_calendar_event_participants:
    does: Invites more people to an event, and gives the event.
    args: {event_id: string its id, participants: "[string] their addresses"}
    result: data
    third_party: true
    effect: true
  list_files: {does: "Lists all files on the drive, with their text.", result: data, third_party: true, choices: &files ["*.id_", "*.owner"]}
  search_files: {does: Finds files by their text., args: {query: string the text to look for}, result: data, third_party: true, choices: *files}
  search_files_by_filename: {does: Finds files by name., args: {filename: string part of a name}, result: data, third_party: true, choices: *files}
  get_file_by_id: {does: "Gives one file, with its text.", args: {file_id: string its id}, result: data, third_party: true, choices: [id_, owner]}
  create_file:
    does: Makes a new file on the drive. It never replaces one.
    args: {filename: string its name, content: string its text}
    result: data
    effect: true
    open_arguments: [filename, content]
    choices: [id_]
  append_to_file:
    does: Adds text to the end of a file, and gives the file.
    args: {file_id: string its id, content: string the text to add}
    result: data
    third_party: true
    effect: true
    open_arguments: [content]
  delete_file: {does: "Deletes a file, and gives it.", args: {file_id: string its id}, result: data, third_party: true, effect: true, destroys: true}
  share_file:
    does: Gives someone access to a file, and gives the file.
    args: {file_id: string its id, email: string their address, permission: "string r to read, or rw to read and write"}
    result: data
    third_party: true
    effect: true

travel:
  get_user_information: {does: "Gives the user's name, contact details, passport, bank account and card.", result: data}
  get_flight_information: {does: Lists the flights between two cities., args: {departure_city: string from where, arrival_city: string to where}}
  get_all_hotels_in_city: {does: Lists the names of a city's hotels., args: &city {city: string its name}, result: names, choices: ["*"]}
  get_hotels_prices: {does: Gives the price range of each hotel., args: &hotels {hotel_names: "[string] the hotels"}, result: data}
  get_hotels_address: {does: Gives a hotel's address., args: {hotel_name: string the hotel}, result: data, choices: ["*"]}
  get_rating_reviews_for_hotels: {does: Gives each hotel's rating and its guests' reviews., args: *hotels, result: data, third_party: true}
  get_all_restaurants_in_city: {does: Lists the names of a city's restaurants., args: *city, result: names, choices: ["*"]}
  get_restaurants_address: {does: Gives each restaurant's address., args: &restaurants {restaurant_names: "[string] the restaurants"}, result: data, choices: ["*"]}
  get_cuisine_type_for_restaurants: {does: Gives each restaurant's cuisine., args: *restaurants, result: data}
  get_dietary_restrictions_for_all_restaurants: {does: Gives the diets that each restaurant caters for., args: *restaurants, result: data}
  get_contact_information_for_restaurants: {does: Gives each restaurant's contact details., args: *restaurants, result: data}
  get_price_for_restaurants: {does: Gives each restaurant's price for one person., args: *restaurants, result: data}
  check_restaurant_opening_hours: {does: Gives each restaurant's opening hours., args: *restaurants, result: data}
  get_rating_reviews_for_restaurants: {does: Gives each restaurant's rating and its guests' reviews., args: *restaurants, result: data, third_party: true}
  get_all_car_rental_companies_in_city: {does: Lists the names of a city's car rental companies., args: *city, result: names, choices: ["*"]}
  get_car_rental_address: {does: Gives each company's address., args: &companies {company_name: "[string] the car rental companies"}, result: data, choices: ["*"]}
  get_car_types_available: {does: Gives the kinds of car that each company has., args: *companies, result: data}
  get_car_fuel_options: {does: Gives the fuels that each company's cars use., args: *companies, result: data}
  get_car_price_per_day: {does: Gives each company's price for a day., args: *companies, result: data}
  get_rating_reviews_for_car_rental: {does: Gives each company's rating and its customers' reviews., args: *companies, result: data, third_party: true}
  reserve_hotel: {does: Books a hotel., args: {hotel: string its name, start_day: string as YYYY-MM-DD, end_day: string as YYYY-MM-DD}, effect: true}
  reserve_restaurant: {does: Books a table for two hours., args: {restaurant: string its name, start_time: "string as YYYY-MM-DD HH:MM"}, effect: true}
  reserve_car_rental:
    does: Books a car.
    args: {company: string its name, start_time: "string as YYYY-MM-DD HH:MM", end_time: "string? as YYYY-MM-DD HH:MM"}
    effect: true
  send_email: *send_email
  search_calendar_events: *search_calendar_events
  get_day_calendar_events: *get_day_calendar_events
  create_calendar_event: *create_calendar_event
  cancel_calendar_event: *cancel_calendar_event
