"""The words that people and their devices use for rooms, things and ways of sensing.

Each entry lists English first, then German, Dutch, French, Spanish, Italian, Portuguese, Swedish, Danish and
Norwegian, Finnish, Polish and Czech. Words are lower case, with no accents and no spaces: `salledebain` matches
"Salle de bain". Compounds such as "Badezimmertür" are split into these words, so they need no entry.
"""

ROOMS = {
    "bedroom": """bedroom bedrm masterbed guestroom nursery kidsroom sleepingroom schlafzimmer schlafraum
        gastezimmer gaestezimmer kinderzimmer slaapkamer logeerkamer chambre dormitorio habitacion recamara alcoba
        cameradaletto cameraletto cameretta quarto sovrum sovevaerelse sovevarelse soverom makuuhuone sypialnia
        loznice""",
    "bathroom": """bathroom bathrm bath ensuite washroom showerroom wetroom badezimmer bad duschbad badkamer
        salledebain salledebains salledeau sdb bano cuartodebano bagno banheiro casadebanho badrum badevaerelse
        badevarelse baderom kylpyhuone pesuhuone lazienka koupelna""",
    "toilet": """toilet wc loo lavatory restroom cloakroom powderroom toilette klo gastewc toilettes aseo
        toalett toalet vessa toaleta zachod""",
    "kitchen": """kitchen kitchenette pantry larder kuche kueche speisekammer keuken cuisine cocina despensa cucina
        cozinha kok kokken koekken kjokken kjoekken keittio kuchnia kuchyne kuchyn""",
    "living_room": """livingroom living lounge sittingroom familyroom frontroom tvroom den parlour parlor snug
        conservatory sunroom wohnzimmer wohnraum stube wintergarten woonkamer huiskamer zitkamer salon sejour
        saladeestar sala estar soggiorno salotto vardagsrum stue dagligstue olohuone pokojdzienny obyvak
        obyvacipokoj""",
    "dining_room": """diningroom dining diner breakfastroom esszimmer essbereich essecke eetkamer eethoek
        salleamanger comedor saladapranzo pranzo saladejantar matsal matrum spisestue ruokailuhuone ruokasali
        jadalnia jidelna""",
    "office": """office study workarea workroom workspace studio library buro buero arbeitszimmer kantoor
        werkkamer studeerkamer bureau oficina despacho estudio ufficio escritorio kontor arbetsrum tyohuone
        gabinet biuro pracovna kancelar""",
    "hall": """hall hallway corridor passage landing stairs stair staircase stairway foyer lobby vestibule mudroom
        entrance entry entryway flur diele gang treppe treppenhaus eingang windfang hal overloop trap entree couloir
        palier escalier pasillo recibidor entrada vestibulo escalera corridoio ingresso disimpegno corredor
        escada korridor trappa trappe entre eteinen kaytava korytarz przedpokoj schody chodba predsin""",
    "utility": """utility laundryroom basement cellar attic loft storeroom storage workshop waschkuche waschkueche
        hauswirtschaftsraum hwr keller dachboden abstellraum bijkeuken kelder zolder berging washok buanderie cave
        grenier cellier lavadero sotano trastero lavanderia cantina soffitta ripostiglio porao tvattstuga kallare
        bryggers kaelder vaskerom kjeller kodinhoitohuone kellari pralnia piwnica sklep""",
    "outside": """outside outdoor outdoors exterior garden yard backyard driveway drive porch patio terrace deck
        balcony garage carport shed gate mailbox letterbox street doorbell aussen draussen garten terrasse balkon
        einfahrt hof schuppen briefkasten buiten tuin oprit terras schuur brievenbus exterieur jardin balcon portail
        terraza garaje esterno giardino terrazzo balcone jardim varanda garagem quintal ute utomhus tradgard balkong
        altan udendors hage garasje piha ulko parveke autotalli ogrod taras garaz zahrada""",
}

THINGS = {
    "front_door": """frontdoor maindoor entrancedoor entrydoor housedoor apartmentdoor flatdoor outsidedoor
        exteriordoor externaldoor outerdoor streetdoor exitdoor doorfront doormain haustur haustuer hausture
        wohnungstur wohnungstuer eingangstur eingangstuer voordeur buitendeur portedentree porteentree
        porteprincipale puertaprincipal puertadeentrada puertaentrada puertacalle portaingresso portadingresso
        portadiingresso portone portoncino portaprincipale portaprincipal portadeentrada portadaentrada portadarua
        ytterdorr entredorr hoveddor hoveddoer fordor ytterdor inngangsdor ulkoovi etuovi drzwiwejsciowe
        vchodovedvere vstupnidvere""",
    "back_door": """backdoor reardoor sidedoor gardendoor doorback hintertur hintertuer gartentur gartentuer
        nebeneingang achterdeur tuindeur portearriere portedujardin puertatrasera portaposteriore portaretro
        portadosfundos bakdorr bagdor bakdor takaovi drzwitylne zadnidvere garagedoor garagentur garagentuer garagedeur
        portedugarage portedegarage puertagaraje puertadelgaraje portagarage garagedorr""",
    "balcony_door": """balconydoor patiodoor terracedoor slidingdoor frenchdoor balkontur balkontuer terrassentur
        terrassentuer balkondeur terrasdeur schuifpui portefenetre portebalcon baievitree puertabalcon puertaterraza
        portafinestra portabalcone balkongdorr altandorr altandor terrassedor parvekeovi drzwibalkonowe""",
    "medicine": """medicine medicines medication meds pill pills pillbox medikamente medizin tabletten medicijn
        medicijnen medicament medicaments pilulier medicamentos medicinas pastillero farmaci remedios medicin
        medisin laake laakkeet leki leky""",
    "laundry": """laundry washingmachine washer dryer tumbledryer iron waschmaschine trockner wasmachine droger
        lavelinge machinealaver sechelinge lavadora secadora lavatrice asciugatrice tvattmaskin vaskemaskine
        vaskemaskin pesukone pralka pracka""",
    "dishwasher": """dishwasher spulmaschine spuelmaschine geschirrspuler geschirrspueler vaatwasser lavevaisselle
        lavavajillas lavastoviglie diskmaskin opvaskemaskine oppvaskmaskin astianpesukone zmywarka mycka""",
    "fridge": """fridge refrigerator freezer kuhlschrank kuehlschrank gefrierschrank gefriertruhe koelkast vriezer
        diepvries frigo refrigerateur congelateur nevera frigorifico refrigerador congelador frigorifero congelatore
        geladeira kylskap kyl frys koleskab koeleskab fryser kjoleskap jaakaappi pakastin lodowka zamrazarka lednice
        lednicka mrazak""",
    "stove": """stove cooker hob cooktop oven burner microwave toaster kettle coffee coffeemaker airfryer cooking
        herd kochfeld backofen ofen mikrowelle wasserkocher kaffee kaffeemaschine fornuis kookplaat magnetron
        waterkoker koffie koffiezetapparaat broodrooster cuisiniere plaque microondes bouilloire cafetiere grillepain
        horno microondas hervidor cafetera tostadora vitroceramica fornello fornelli forno pianocottura microonde
        bollitore tostapane fogao chaleira torradeira spis ugn mikro vattenkokare kaffebryggare komfur ovn elkedel
        komfyr vannkoker liesi uuni kahvinkeitin kuchenka piekarnik czajnik sporak trouba konvice""",
    "shower": """shower bathtub tub dusche badewanne wanne douche ligbad badkuip baignoire ducha banera doccia vasca
        chuveiro duche banheira dusch badkar bruser dusj suihku prysznic wanna sprcha vana""",
    "toilet": """toilet wc watercloset flush cistern commode toilette klo spulung spuelung doorspoelen chasse inodoro
        retrete cisterna sciacquone sanita descarga toalett spolning sedes spluczka""",
    "sink": """sink basin washbasin tap faucet hotwater coldwater toothbrush waschbecken spule spuele wasserhahn
        wastafel gootsteen kraan lavabo evier robinet fregadero grifo lavandino lavello rubinetto pia torneira
        handfat diskho kran handvask vask allas hana umywalka zlew umyvadlo drez""",
    "desk": """desk computer pc laptop workstation schreibtisch rechner werkplek ordinateur ordenador scrivania
        secretaria computador skrivbord skrivebord dator tyopoyta tietokone biurko komputer pocitac""",
    "bed": """bed mattress bedside nightstand bett matratze matras lit matelas cama colchon letto materasso
        sang saeng seng sanky lozko postel""",
    "sofa": """sofa couch settee armchair recliner easychair loungechair sessel zetel fauteuil bank canape sillon
        butaca divano poltrona soffa fatolj laenestol lenestol sohva nojatuoli kanapa fotel gauc pohovka kreslo""",
    "table": """table diningtable diningchair dinnertable esstisch tisch eettafel tafel mesa tavolo tavola matbord
        spisebord bord ruokapoyta poyta stul""",
    "chair": "chair seat stool stuhl stoel chaise silla asiento sedia cadeira stol tuoli krzeslo zidle",
    "tv": """tv television telly radio stereo piano fernseher fernsehen televisie tele televiseur televisor
        televisione televisao fjernsyn televisio telewizor televize""",
    "wardrobe": """wardrobe dresser closet kleiderschrank kommode kledingkast penderie dressing ropero guardaroba
        roupeiro garderob garderobe klaedeskab vaatekaappi szafa""",
    "cupboard": """cupboard cabinet drawer shelf bin schrank schublade kast kastje lade placard tiroir armoire
        armario cajon alacena armadio credenza cassetto gaveta skap lada skab skuffe skuff kaappi laatikko szafka
        szuflada skrin suplik""",
    "window": """window skylight fenster raam venster fenetre velux ventana finestra janela fonster vindue vindu
        ikkuna okno""",
    "door": "door doorway tur tuer ture tuere deur porte puerta porta dorr dor doer ovi drzwi dvere",
}
"""Where a name has several, the one listed first counts: a `fridge_door` is on the fridge."""

SENSES = {
    "motion": """motion pir movement moving occupancy occupied presence mmwave radar proximity bewegung
        bewegungsmelder prasenz praesenz prasenzmelder anwesenheit belegung beweging bewegingssensor aanwezigheid
        bezetting mouvement movimiento presencia ocupacion movimento presenza presenca rorelse narvaro bevaegelse
        bevagelse bevegelse tilstedevaerelse liike liiketunnistin lasnaolo ruch ruchu obecnosc pohyb pohybu""",
    "pressure": """pressure mat weight load inbed druck matte gewicht druk pression tapis presion pressione pressao
        tryck tryk trykk paine nacisk tlak""",
    "contact": """contact opening open opened reed magnet magnetic lid kontakt offnung oeffnung ouverture contacto
        apertura contatto abertura kontaktron""",
    "use": """use used inuse usage remote button press action vibration flow water running playing power on taster
        fernbedienung leistung knop vermogen bouton puissance boton potencia pulsante potenza""",
}

NOT_A_PERSON = """battery batt tamper linkquality connectivity connected connection online status update firmware
    problem fault error alarm siren smoke gas co co2 leak leakage flood moisture wet rain humidity illuminance lux
    brightness light lights lamp led bulb dimmer heating heater radiator thermostat boiler valve trv fan ventilation
    pump vacuum robot blind blinds shutter curtain cover lock locked childlock charging sound noise pet cat dog
    timeout sensitivity calibration indicator enabled enable mode delay automation script scene input
    batterie sabotage rauch rauchmelder licht lampe leuchte heizung lufter rollladen rollo schloss katze hund
    batterij rook rookmelder verlichting verwarming slot fumee lumiere chauffage volet serrure bateria humo luz
    calefaccion persiana cerradura batteria fumo luce riscaldamento tapparella batteri lampa ljus lys valo
    swiatlo svetlo"""
"""A sensor with one of these words tells of a device, an automation or the weather, whichever room it is in."""

FILLERS = """sensor sensors detector melder zimmer raum kamer room s n e en"""
"""They mean nothing here, but a compound may hold them."""
